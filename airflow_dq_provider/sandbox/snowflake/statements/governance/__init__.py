"""The statements about masking policies, row access policies and tags."""
