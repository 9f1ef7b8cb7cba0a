"""Reading and writing CSV, JSON and Parquet files."""
