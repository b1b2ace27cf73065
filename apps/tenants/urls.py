"""Pages and endpoints."""

from django.urls import path
from django.views.generic import RedirectView
from rest_framework.routers import SimpleRouter

from apps.tenants import api
from apps.tenants.views import audit, joining, keys, people

app_name = "tenants"
urlpatterns = [
    path("setup/<token>/", joining.Setup.as_view(), name="setup"),
    path("join/<token>/", joining.Accept.as_view(), name="accept"),
    path("profile/", people.Profile.as_view(), name="profile"),
    # In place of django-allauth's page: an address decides which invitations are one's own, so it stays.
    path("accounts/email/", RedirectView.as_view(pattern_name="tenants:profile"), name="email"),
    path("admin/", people.MemberList.as_view(), name="members"),
    path("admin/invite/", people.Invite.as_view(), name="invite"),
    path("admin/invitations/<uuid:pk>/withdraw/", people.Withdraw.as_view(), name="withdraw"),
    path("admin/members/<uuid:pk>/", people.EditMember.as_view(), name="member"),
    path("admin/members/<uuid:pk>/remove/", people.RemoveMember.as_view(), name="remove_member"),
    path("admin/members/<uuid:pk>/two-factor/", people.ResetTwoFactor.as_view(), name="reset_two_factor"),
    path("admin/teams/", people.TeamList.as_view(), name="teams"),
    path("admin/teams/new/", people.CreateTeam.as_view(), name="create_team"),
    path("admin/teams/<uuid:pk>/", people.EditTeam.as_view(), name="team"),
    path("admin/teams/<uuid:pk>/delete/", people.DeleteTeam.as_view(), name="delete_team"),
    path("admin/keys/", keys.KeyList.as_view(), name="keys"),
    path("admin/keys/new/", keys.IssueKey.as_view(), name="issue_key"),
    path("admin/keys/<uuid:pk>/revoke/", keys.RevokeKey.as_view(), name="revoke_key"),
    path("admin/audit/", audit.AuditLog.as_view(), name="audit"),
    path("admin/audit/download/", audit.DownloadAuditLog.as_view(), name="download_audit"),
    path("admin/utility/", people.EditUtility.as_view(), name="utility"),
]

router = SimpleRouter(use_regex_path=False)
router.register("utilities", api.Utilities)
router.register("members", api.Members)
router.register("invitations", api.Invitations)
router.register("teams", api.Teams)
router.register("api-keys", api.Keys)
router.register("audit", api.Audit)
