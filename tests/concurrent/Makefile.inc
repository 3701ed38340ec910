# Tests of concurrent marking.
