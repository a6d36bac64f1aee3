# Airflow with this provider, the example DAGs and the sandbox, for trying things out. See docs/quickstart.md.
# Every password here is public, so ports are published on loopback alone.
name: airflow-dq

x-image: &image
  build: {context: ., dockerfile: docker/Dockerfile}
  entrypoint: [/opt/airflow/service.sh]
  init: true
  environment:
    SANDBOX_FOLDER: /opt/airflow/sandbox
    DATAHUB_URL: ${DATAHUB_URL:-}
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION: "true"
    AIRFLOW__API__HOST: 0.0.0.0
    AIRFLOW__API__SECRET_KEY: only-for-trying-things-out
    AIRFLOW__API_AUTH__JWT_SECRET: only-for-trying-things-out-and-long-enough-to-sign-with-sha-512-too
    AIRFLOW__CORE__DAGS_FOLDER: /opt/airflow/dags
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: b25seS1mb3ItdHJ5aW5nLXRoaW5ncy1vdXQtMDAwMDA=
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS: "true"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:airflow@postgres/airflow
    AIRFLOW__DQ_PROVIDER__PROJECTS: shop,mart
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - logs:/opt/airflow/logs
    - sandbox:/opt/airflow/sandbox

# The sandbox listens on its own loopback only, so Airflow's components join its network.
x-component: &component
  <<: *image
  network_mode: service:sandbox
  depends_on:
    sandbox: {condition: service_healthy, restart: true}
    migrate: {condition: service_completed_successfully}

x-datahub-settings: &datahub-settings
  DATAHUB_SYSTEM_CLIENT_SECRET: only-for-trying-things-out
  DATAHUB_TELEMETRY_ENABLED: "false"
  DATAHUB_TOKEN_SERVICE_SALT: only-for-trying-things-out
  DATAHUB_TOKEN_SERVICE_SIGNING_KEY: b25seS1mb3ItdHJ5aW5nLXRoaW5ncy1vdXQtMDAwMDA=
  EBEAN_DATASOURCE_DRIVER: com.mysql.jdbc.Driver
  EBEAN_DATASOURCE_HOST: mysql:3306
  EBEAN_DATASOURCE_PASSWORD: datahub
  EBEAN_DATASOURCE_URL: jdbc:mysql://mysql:3306/datahub
  EBEAN_DATASOURCE_USERNAME: root
  ELASTICSEARCH_HOST: search
  ELASTICSEARCH_IMPLEMENTATION: opensearch
  ELASTICSEARCH_PORT: "9200"
  ENTITY_REGISTRY_CONFIG_PATH: /datahub/datahub-gms/resources/entity-registry.yml
  GRAPH_SERVICE_IMPL: elasticsearch
  KAFKA_BOOTSTRAP_SERVER: broker:29092
  KAFKA_SCHEMAREGISTRY_URL: http://datahub-gms:8080/schema-registry/api/
  SCHEMA_REGISTRY_TYPE: INTERNAL

x-patience: &patience {interval: 5s, retries: 60}

services:
  postgres:
    image: postgres:16
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: airflow, POSTGRES_DB: airflow}
    healthcheck: {<<: *patience, test: pg_isready --host 127.0.0.1 --username airflow}
    volumes: [postgres:/var/lib/postgresql/data]

  sandbox:
    <<: *image
    command: sandbox
    healthcheck: {<<: *patience, test: /opt/airflow/service.sh sandbox-is-up}
    ports: ["127.0.0.1:8080:8080"]

  migrate:
    <<: *component
    command: airflow db migrate
    depends_on:
      postgres: {condition: service_healthy}
      sandbox: {condition: service_healthy}

  api-server: {<<: *component, command: airflow api-server}
  dag-processor: {<<: *component, command: airflow dag-processor}
  scheduler: {<<: *component, command: airflow scheduler --skip-serve-logs}
  triggerer: {<<: *component, command: airflow triggerer --skip-serve-logs}

  mysql:
    profiles: [datahub]
    image: mysql:8.2
    command: --character-set-server=utf8mb4 --collation-server=utf8mb4_bin
    environment: {MYSQL_DATABASE: datahub, MYSQL_ROOT_HOST: "%", MYSQL_ROOT_PASSWORD: datahub}
    healthcheck: {<<: *patience, test: mysqladmin ping --host=127.0.0.1 --password=datahub}

  search:
    profiles: [datahub]
    image: opensearchproject/opensearch:2.19.3
    environment: {discovery.type: single-node, DISABLE_SECURITY_PLUGIN: "true", OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g}
    healthcheck: {<<: *patience, test: "curl --fail 'http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow'"}

  broker:
    profiles: [datahub]
    image: confluentinc/cp-kafka:8.2.2
    environment:
      CLUSTER_ID: YWlyZmxvdy1kcS1rYWZrYQ
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker:29092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@broker:29093
      KAFKA_LISTENERS: PLAINTEXT://broker:29092,CONTROLLER://broker:29093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_MESSAGE_MAX_BYTES: "5242880"
      KAFKA_NODE_ID: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_PROCESS_ROLES: broker,controller
    healthcheck: {<<: *patience, test: "kafka-topics --bootstrap-server broker:29092 --list"}

  datahub-update:
    profiles: [datahub]
    image: acryldata/datahub-upgrade:${DATAHUB_VERSION:-v1.7.0}
    command: -u SystemUpdate
    environment:
      <<: *datahub-settings
      DATAHUB_PRECREATE_TOPICS: "true"
      DATAHUB_SQL_SETUP_ENABLED: "true"
      SCHEMA_REGISTRY_SYSTEM_UPDATE: "true"
      SPRING_KAFKA_PROPERTIES_AUTO_REGISTER_SCHEMAS: "true"
      SPRING_KAFKA_PROPERTIES_USE_LATEST_VERSION: "true"
    depends_on:
      broker: {condition: service_healthy}
      mysql: {condition: service_healthy}
      search: {condition: service_healthy}

  datahub-gms:
    profiles: [datahub]
    image: acryldata/datahub-gms:${DATAHUB_VERSION:-v1.7.0}
    environment:
      <<: *datahub-settings
      JAVA_OPTS: -Xms1g -Xmx1g
      MAE_CONSUMER_ENABLED: "true"
      MCE_CONSUMER_ENABLED: "true"
      METADATA_SERVICE_AUTH_ENABLED: "false"
      PE_CONSUMER_ENABLED: "true"
    healthcheck: {<<: *patience, test: "curl --fail http://127.0.0.1:8080/health"}
    ports: ["127.0.0.1:8081:8080"]
    depends_on:
      datahub-update: {condition: service_completed_successfully}

  datahub-ui:
    profiles: [datahub]
    image: acryldata/datahub-frontend-react:${DATAHUB_VERSION:-v1.7.0}
    environment:
      DATAHUB_APP_VERSION: ${DATAHUB_VERSION:-v1.7.0}
      DATAHUB_GMS_HOST: datahub-gms
      DATAHUB_GMS_PORT: "8080"
      DATAHUB_SECRET: only-for-trying-things-out-only-for-trying-things-out-0123456789
      DATAHUB_SYSTEM_CLIENT_SECRET: only-for-trying-things-out
      KAFKA_BOOTSTRAP_SERVER: broker:29092
    ports: ["127.0.0.1:9002:9002"]
    depends_on:
      datahub-gms: {condition: service_healthy}

volumes:
  logs:
  postgres:
  sandbox:
