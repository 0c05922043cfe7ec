# Check it with `dsdiff validate`, and run it with `dsdiff audit --config` or from Airflow's monitors folder.
name: {{ name | quoted }}

{% if source is defined %}
# A dated table. Each run judges its own interval, against the windows before it.
source: {{ source | quoted }}
# every: 1d  # the length of a window; by default the schedule's
{% else %}
# What the data should look like. Or {rolling: 14}, {season: 7d}, {approved: true} or {model: "models:/name@alias"}.
reference: {{ reference | quoted }}
# The data to check. In Airflow the path may hold a template, such as {{ "{{ ds }}" }}.
current: {{ current | quoted }}
{% endif %}
{% if schema.column %}
modality: {{ schema.modality }}
{% endif %}

# The label, so that a change in outcomes is found too.
{{ "target: " ~ (schema.target | quoted) if schema.target else "# target: COLUMN" }}
# A model's predictions, or the MLflow model that makes them; and its labels, where they arrive apart from the rows.
# prediction: COLUMN
# labels: {source: PATH, key: COLUMN, delay: 7d}
# When each row happened, so that ordinary variation over time is not taken for drift.
{% set dates = schema.columns.values() | selectattr("kind", "eq", "time") | map(attribute="name") | list %}
{{ "time: " ~ (schema.time | quoted) if schema.time else "# time: " ~ ((dates[0] | quoted) if dates else "COLUMN") }}
# Columns whose values are sources, such as a station or a country. By default they are found.
# by: [COLUMN]
# Your own bounds, and segments to watch.
# limits: {COLUMN: {min: 0, missing: 0.01}}
# watch: {NAME: {COLUMN: VALUE}}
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
