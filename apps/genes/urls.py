"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.genes import api, views

app_name = "genes"
urlpatterns = [
    path("grids/<uuid:pk>/gene-tables/", views.VersionList.as_view(), name="versions"),
    path("grids/<uuid:pk>/train/", views.Train.as_view(), name="train"),
    path("gene-tables/<uuid:pk>/", views.VersionPage.as_view(), name="version"),
    path("gene-tables/<uuid:pk>/publish/", views.Publish.as_view(), name="publish"),
]

router = SimpleRouter(use_regex_path=False)
router.register("grids/<uuid:grid_id>/training", api.Training, "training")
router.register("gene-tables", api.GeneTables, "gene-table")
router.register("gene-tables/<uuid:version_id>/genes", api.Genes)
