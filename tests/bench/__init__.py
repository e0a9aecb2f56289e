"""The figures in docs/performance.md: "make bench". Every figure is a ratio from one run."""
