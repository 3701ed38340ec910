#include <wisp.h>
