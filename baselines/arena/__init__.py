"""The evaluation harness: matches, statistics, ratings and reports."""
