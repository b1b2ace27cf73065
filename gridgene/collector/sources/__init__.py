"""Where data is found: folders, SQL databases and MQTT brokers."""
