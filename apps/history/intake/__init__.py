"""A worker's part of an import: reading the files, with `gridgene.formats`, and storing what they hold."""
