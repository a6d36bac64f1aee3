{{ config(severity='warn') }}
with buyers as (select id from {{ ref('buyers') }} where country = 'NO')
select * from {{ ref('open_orders') }} where customer_id not in (select id from buyers) -- Norway alone, for now
