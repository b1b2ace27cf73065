"""The pages of gene tables, their curation and backtests."""
