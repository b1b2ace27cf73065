"""The endpoints of gene tables, their curation and backtests."""
