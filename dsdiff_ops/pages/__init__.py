"""The list of monitors and each monitor's page: one web app, for Airflow's API server and for `dsdiff serve`."""
