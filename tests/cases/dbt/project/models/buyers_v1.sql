select id, country from {{ source('shop', 'customers') }} where id is not null
