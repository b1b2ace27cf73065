"""Real servers and processes on the loopback address, for the tests, the benchmarks and CI."""
