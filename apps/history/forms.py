"""The upload form."""

from django import forms

from apps.history.models import Import
from apps.tenants.forms import FilesField


class ImportForm(forms.Form):
    kind = forms.ChoiceField(label="These files hold", choices=Import.Kind.choices)
    uploads = FilesField(label="Files")
