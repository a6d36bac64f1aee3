site_name: airflow-dq-provider
site_description: Data quality checks for Apache Airflow, written in YAML
use_directory_urls: false
hooks: [scripts/mkdocs_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, dags]

theme:
  name: material
  font: false  # Otherwise each page would load fonts from Google.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

plugins: [search]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - quickstart.md
      - concepts.md
  - Guides:
      - guides/gate-a-load.md
      - guides/sync-dmfs.md
      - guides/check-files.md
      - guides/from-dbt.md
      - guides/on-call.md
      - guides/production.md
  - Writing checks:
      - projects.md
      - assertions.md
      - freshness.md
      - groups.md
      - comparisons.md
      - columns.md
      - rules.md
      - learning.md
      - metadata.md
      - collecting.md
  - Running checks:
      - commands.md
      - airflow.md
      - python.md
      - dmfs.md
      - publishing.md
      - platforms.md
      - files.md
      - spark.md
      - unchanged.md
  - When a check fails:
      - alerts.md
      - page.md
      - explain.md
      - muting.md
      - accepting.md
      - quarantine.md
      - datahub.md
  - Checks from other tools:
      - importing.md
      - dbt.md
      - soda.md
      - odcs.md
  - Testing and operating:
      - ci.md
      - reviewing.md
      - sandbox.md
      - live-tests.md
      - privileges.md
      - history.md
      - upgrading.md
  - Reference:
      - reference/assertion-keys.md
      - reference/metrics.md
      - reference/settings.md
      - reference/commands.md
      - reference/operators.md
      - formats.md
  - About:
      - Changelog: repository/CHANGELOG.md
      - Comparison and test status: repository/README.md
      - benchmarks.md
      - architecture.md
      - Contributing: repository/CONTRIBUTING.md
