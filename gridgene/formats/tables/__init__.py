"""The one table reader: CSV, TSV, workbooks and Parquet become numbered rows under named columns."""
