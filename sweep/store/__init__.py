"""A result folder: Parquet tables with one writer, and a record of each run that wrote to them."""
