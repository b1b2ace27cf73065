"""Every write to webhooks and subscriptions, all that is sent, and assets' risk."""
