"""Sources with more rows than an audit needs in memory: a sample comes in, and counts are made where the rows are."""
