select * from {{ source('shop', 'orders') }} where id is not null
