"""Side-by-side benchmarks. Run them from the checkout, as `python -m scripts.benchmarks.NAME`."""
