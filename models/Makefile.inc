wisp_test_scripts += models/check.sh
EXTRA_DIST += models/barrier.pml models/map_growth.pml models/mark.pml models/stop.pml models/weak.pml
