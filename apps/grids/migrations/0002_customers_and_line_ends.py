"""Meters gain a line, a transformer and a nominal voltage, and a swap goes by its meter's name."""

import django.core.validators
from django.db import migrations, models


def name_the_meters(apps, schema_editor):
    meters = apps.get_model("grids", "Meter").objects.filter(pk=models.OuterRef("meter"))
    apps.get_model("grids", "MeterChange").objects.update(meter_name=models.Subquery(meters.values("name")))


class Migration(migrations.Migration):
    dependencies = [("grids", "0001_initial")]
    operations = [
        migrations.AddField("meterchange", "meter_name", models.CharField(max_length=200, default=""), preserve_default=False),
        migrations.RunPython(name_the_meters),
        migrations.RemoveField("meterchange", "meter"),
        migrations.RenameField("meterchange", "meter_name", "meter"),
        migrations.AddField(
            model_name='meter',
            name='line',
            field=models.CharField(blank=True, help_text='If it measures the flow from its bus into a line.', max_length=200),
        ),
        migrations.AddField(
            model_name='meter',
            name='nominal_volts',
            field=models.FloatField(blank=True, help_text='As the meter reports them; to earth, if it reports each phase. Left empty, its next readings in volts settle it.', null=True, validators=[django.core.validators.MinValueValidator(0.001), django.core.validators.MaxValueValidator(2000000.0)], verbose_name='volts that are 1 pu'),
        ),
        migrations.AddField(
            model_name='meter',
            name='transformer',
            field=models.CharField(blank=True, help_text='The service transformer that feeds this customer.', max_length=200),
        ),
        migrations.AlterField(
            model_name='component',
            name='kind',
            field=models.CharField(choices=[('bus', 'bus'), ('generator', 'generator'), ('line', 'line'), ('breaker', 'breaker'), ('transformer', 'transformer'), ('service', 'service'), ('regulator', 'regulator'), ('capacitor', 'capacitor')], max_length=20),
        ),
        migrations.AlterField(
            model_name='meter',
            name='bus',
            field=models.CharField(blank=True, help_text='It may be left empty for a customer with a transformer.', max_length=200),
        ),
        migrations.AlterField(
            model_name='meter',
            name='phase',
            field=models.CharField(blank=True, choices=[('A', 'A'), ('B', 'B'), ('C', 'C'), ('AB', 'AB'), ('AC', 'AC'), ('BC', 'BC')], help_text="Left empty, all three. A customer's is the primary phase of its transformer.", max_length=3),
        ),
    ]
