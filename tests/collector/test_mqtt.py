"""Messages from Mosquitto."""

import json
import os

from paho.mqtt import publish

from harness.processes import Process
from harness.waiting import wait_for


def send(broker, meter, payload):
    auth = {"username": broker.user, "password": broker.password}
    publish.single(f"ami/{meter}/volts", payload, qos=1, hostname="127.0.0.1", port=broker.port, auth=auth)


def reading(minute):
    return json.dumps({"timestamp": f"2025-03-04T09:{minute:02}:00Z", "v_pu": 1})


def test_no_message_is_lost_to_a_kill_or_an_outage_and_a_bad_one_stops_nothing(
    collector, mqtt, stored, reported
):
    settings = {"broker": mqtt.url, "password": "${BROKER_PASSWORD}", "topics": "ami/{meter}/volts"}
    collector.add("mqtt", every="0.1s", **settings)
    with Process(f"collect {collector.path}", os.environ | {"BROKER_PASSWORD": mqtt.password}) as process:
        wait_for(lambda: send(mqtt, "first", reading(0)) or stored(), every=1)
        process.kill()
        send(mqtt, "while-away", reading(15))
        send(mqtt, "garbled", b"\xff{")
        send(mqtt, "undated", json.dumps({"timestamp": "soon", "v_pu": 1}))
        process.start()
        wait_for(lambda: len(stored()) == 2)
        mqtt.stop()
        wait_for(lambda: reported().get("state") == "failing")
        mqtt.start()
        send(mqtt, "after-restart", reading(30))
        wait_for(lambda: len(stored()) == 3)
        wait_for(lambda: reported().get("state") == "delivering")
    assert [meter for meter, _ in stored()] == ["first", "while-away", "after-restart"]
    assert any("ami/garbled/volts: the payload is not JSON" in line for line in reported()["set_aside"])


def test_check_names_a_wrong_password(collector, mqtt):
    collector.add("mqtt", broker=mqtt.url, password="wrong", topics=["ami/#"])
    done = collector.run("--check")
    assert done.exit_code == 1
    assert "the broker refused the connection: Not authorized" in done.output
