"""The collector: it runs inside a utility's network, and pushes what it finds there to the REST API.

A source puts parcels in its outbox on disk, in the transaction that notes them as read. A parcel leaves the
outbox once the server has stored it, and keeps one idempotency key however often it is sent.
"""
