"""The store on PostgreSQL. Only `dialect` and `engine` need the driver, which is an extra."""
