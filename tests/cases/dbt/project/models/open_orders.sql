select * from {{ ref('clean_orders') }} where status = 'open'
