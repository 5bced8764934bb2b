"""Terms: how each column is read, encoded, named and written into a tariff."""
