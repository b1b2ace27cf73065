from datetime import UTC, datetime

import numpy as np

from gridgene.commands.inputs import read_known
from gridgene.formats.options import DEFAULTS
from gridgene.progress import silent

FILES = {
    "scada.csv": "timestamp,head.A.volts,head.A.kw\n2025-03-14T00:00Z,2424,30\n2025-03-14T00:15Z,2400,40",
    "ami.csv": "meter,timestamp,volts,kwh\nm1,2025-03-14T00:00Z,240,0.5\nm1,2025-03-14T00:15Z,242.4,0.7",
    "meters.csv": "meter,bus,nominal_volts,line,transformer\nhead,1,2400,L1,\nm1,,,,T1",
    "log.csv": "timestamp,restored_at,component,customers\n"
    "2025-03-14T00:20Z,2025-03-14T04:00Z,t1,35\n2025-03-14T00:20Z,2025-03-14T01:00Z,t1,900",
}


def test_scada_and_smart_meters_become_one_history(tmp_path, capsys):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    scada, ami, meters, log = (tmp_path / name for name in FILES)
    history = read_known((scada, ami), (log, log), None, meters, DEFAULTS, silent)
    names = [f"{channel.meter}.{channel.measurand}" for channel in history.samples.catalogue.channels]
    assert names == ["head.v_pu_a", "head.p_mw_a", "m1.v_pu", "m1.p_mw"]
    expected = [[1.01, 0.03, 1, -0.002], [1, 0.04, 1.01, -0.0028]]
    np.testing.assert_allclose(history.samples.values, expected, rtol=1e-6)
    assert [meter.nominal_volts for meter in history.meters] == [2400, 240]
    assert "ami.csv: the nominal voltage was guessed from the readings: 240 V" in capsys.readouterr().err
    [fault] = history.faults
    assert (str(fault.component), fault.customers) == ("transformer T1", 935)
    assert fault.restored_at == datetime(2025, 3, 14, 4, tzinfo=UTC)
