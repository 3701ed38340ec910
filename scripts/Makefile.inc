pkgdata_DATA = scripts/gdb/wisp-gdb.py
