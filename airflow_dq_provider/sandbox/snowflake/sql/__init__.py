"""SQL as data, parsed or compiled. The catalog stores it and the compiler produces it."""
