"""Every write to webhooks and subscriptions, and all that is sent."""
