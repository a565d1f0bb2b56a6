"""tracevet beside its peers, as one Markdown table. Run it with `scripts/benchmark`."""
