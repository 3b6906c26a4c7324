"""What earlier releases stored, in today's form. No other code knows an earlier form."""
