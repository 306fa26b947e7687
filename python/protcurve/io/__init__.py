"""Files in and out: structures, sequences, tables and SCOPe."""
