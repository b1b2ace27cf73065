"""The examples in the OpenAPI schema, by the component that each illustrates."""

from typing import Any

_GRID = "7b0e6a52-3c1f-4b7e-9d55-0c2f1a8e4d10"
_IDS = {"asset_id": "OH-40917", "mrid": "5f3c1e0a-8d24-4c6b-a1f7-92b7d0e6c384"}
_LINE = {"kind": "line", "name": "L9"}
_COMPONENT = {"id": "c1d94f6e-20ab-4f38-8c07-6e5b3a9d2f41", **_LINE, "assets": [_IDS]}
_TIME = "2025-03-04T09:15:00Z"
_HEADLINE = "Line L9: 0.8 ohm in series on phase B, likely a bad contact, 42 customers"
_EVENT = {
    "id": "0a6f2d8c-91e3-4a57-b6c4-d3e8f1075b29",
    "number": 412,
    "type": "warning.raised",
    "timestamp": _TIME,
    "grid": _GRID,
    "data": {
        "component": _COMPONENT,
        "headline": _HEADLINE,
        "priority": "medium",
        "finding": {"defect": "bad_contact", "phase": "B", "size": 0.8, "unit": "ohm", "customers": 42},
        "suppressed": None,
    },
}

EXAMPLES: dict[str, Any] = {
    "GridRequest": {"name": "Mill Road 11 kV", "time_zone": "Europe/London", "interval_seconds": 900},
    "ReadingRequest": {"timestamp": _TIME, "bus": "18", "v_pu": 0.987, "p_mw": 0.09, "q_mvar": 0.04},
    "NewFaultRequest": {"grid": _GRID, "time": _TIME, "component": _LINE, "cause": "Cracked insulator"},
    "SwitchingRequest": {"switches": {"L7": False, "L33": True}, "at": _TIME, "note": "Load transfer"},
    "PeriodRequest": {"kind": "planned", "starts_at": _TIME, "ends_at": "2025-03-04T15:00:00Z"},
    "RegisterRequest": {"grid": _GRID, "assets": [{**_IDS, "name": "Mill Road span 9", "component": _LINE}]},
    "Upserted": {"created": 1, "updated": 0, "unchanged": 0},
    "Asset": {
        "id": "e47a90b3-5d16-4c82-9f3e-1b8c6d2a7054",
        "grid": _GRID,
        **_IDS,
        "name": "Mill Road span 9",
        "component": _COMPONENT,
        "phase": "",
        "risk": "high",
        "reason": "The readings show a warning that names it.",
        "open_warnings": 1,
        "priority": "medium",
        "headline": _HEADLINE,
        "faults": 2,
        "last_fault_at": "2024-11-19T03:42:00Z",
    },
    "WorkOrderRequest": {
        "id": "WO-20931",
        "url": "https://eam.example.com/orders/20931",
        "finding": "prevented",
        "comment": "Replaced a burnt clamp.",
    },
    "JudgeRequest": {"verdict": "wrong_component", "component": {"kind": "line", "name": "L10"}},
    "WebhookRequest": {
        "url": "https://eam.example.com/hooks/gridgene",
        "types": ["warning.*", "diagnosis.*"],
    },
    "Event": _EVENT,
    "Feed": {"results": [_EVENT], "next": None, "cursor": 412},
    "Problem": {
        "type": "about:blank",
        "title": "Bad Request",
        "status": 400,
        "detail": "row 2, component: the network has no line L99",
        "errors": [
            {"detail": "row 2, component: the network has no line L99", "row": 2, "field": "component"}
        ],
    },
}


def add_examples(result: dict[str, Any], **details: Any) -> dict[str, Any]:
    for name, example in EXAMPLES.items():
        result["components"]["schemas"][name]["example"] = example
    return result
