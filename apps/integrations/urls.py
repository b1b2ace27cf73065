"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.integrations.api import assets as assets_api
from apps.integrations.api import subscriptions as subscriptions_api
from apps.integrations.api import webhooks as webhooks_api
from apps.integrations.views import assets, subscriptions, webhooks

app_name = "integrations"
urlpatterns = [
    path("assets/", assets.AssetList.as_view(), name="assets"),
    path("assets/import/", assets.ImportAssets.as_view(), name="import_assets"),
    path("assets/download/", assets.AssetDownload.as_view(), name="download_assets"),
    path("assets/<uuid:pk>/", assets.AssetPage.as_view(), name="asset"),
    path("assets/<uuid:pk>/remove/", assets.RemoveAsset.as_view(), name="remove_asset"),
    path("e-mail/", subscriptions.SubscriptionPage.as_view(), name="subscriptions"),
    path("webhooks/", webhooks.WebhookList.as_view(), name="webhooks"),
    path("webhooks/new/", webhooks.AddWebhook.as_view(), name="add_webhook"),
    path("webhooks/<uuid:pk>/", webhooks.WebhookPage.as_view(), name="webhook"),
    path("webhooks/<uuid:pk>/edit/", webhooks.EditWebhook.as_view(), name="edit_webhook"),
    path("webhooks/<uuid:pk>/test/", webhooks.SendTest.as_view(), name="test_webhook"),
    path("webhooks/<uuid:pk>/secret/", webhooks.ReplaceSecret.as_view(), name="replace_secret"),
    path("webhooks/<uuid:pk>/resend/", webhooks.ResendAll.as_view(), name="resend_all"),
    path("webhooks/<uuid:pk>/remove/", webhooks.RemoveWebhook.as_view(), name="remove_webhook"),
    path("deliveries/<uuid:pk>/", webhooks.DeliveryPage.as_view(), name="delivery"),
    path("deliveries/<uuid:pk>/resend/", webhooks.Resend.as_view(), name="resend"),
]

router = SimpleRouter(use_regex_path=False)
router.register("assets", assets_api.Assets)
router.register("webhooks", webhooks_api.Webhooks)
router.register("webhooks/<uuid:webhook_id>/deliveries", webhooks_api.Deliveries)
router.register("subscriptions", subscriptions_api.Subscriptions, "subscription")
