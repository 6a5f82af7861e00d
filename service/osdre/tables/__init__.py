"""Files and request bodies → typed columns → encoded rows."""
