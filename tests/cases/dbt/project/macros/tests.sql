{# In place of dbt's own test. Empty text is missing too. #}
{% test not_null(model, column_name) %}
select * from {{ model }} where coalesce(cast({{ column_name }} as varchar), '') = ''
{% endtest %}

{# In place of the implementation that dbt's own test dispatches to. It counts rows, and not values. #}
{% macro default__test_unique(model, column_name) %}
select * from {{ model }} qualify count(*) over (partition by {{ column_name }}) > 1
{% endmacro %}

{% test at_most(model, column_name, most) %}
select * from {{ model }} where {{ column_name }} > {{ most }}
{% endtest %}
