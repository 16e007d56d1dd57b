"""Each workload beside its fastest peer. Run with `python -m benchmarks [TOPIC]...`."""
