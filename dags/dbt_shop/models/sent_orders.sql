select * from {{ source('shop', 'orders') }} where status = 'SENT'
