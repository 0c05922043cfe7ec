# Check it with `dsdiff validate`, and run it with `dsdiff audit --config` or from Airflow's monitors folder.
name: {{ name | quoted }}

# What the data should look like. Or {rolling: 14}, {season: 7d}, {approved: true} or {model: "models:/name@alias"}.
reference: {{ reference | quoted }}
# The data to check. In Airflow the path may hold a template, such as {{ "{{ ds }}" }}.
current: {{ current | quoted }}
{% if schema.column %}
modality: {{ schema.modality }}
{% endif %}

# The label, so that a change in outcomes is found too.
{{ "target: " ~ (schema.target | quoted) if schema.target else "# target: COLUMN" }}
# When each row happened, so that ordinary variation over time is not taken for drift.
{% set dates = schema.columns.values() | selectattr("kind", "eq", "time") | map(attribute="name") | list %}
{{ "time: " ~ (schema.time | quoted) if schema.time else "# time: " ~ ((dates[0] | quoted) if dates else "COLUMN") }}
# ignore: [COLUMN]

# How each column was read. To change one, uncomment `kinds` and its line.
# kinds:
{% for column in (schema.columns.values() | list)[:200] %}
#   {{ column.name | quoted }}: {{ column.kind }}{{ "  # left out: " ~ column.left_out if column.left_out else "" }}
{% endfor %}

# Columns whose values must stay out of the report, MLflow and alerts.
# redact: [COLUMN]

# schedule: "@daily"
# alerts:
#   - env: ALERT_URL  # holds an Apprise URL; in Airflow, use `connection`
#     severity: low
#     remind_after_days: 7
# approval: true  # ask in Airflow whether drifted data is to become the reference
fail_on_drift: false
