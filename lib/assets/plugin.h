/* A plugin is an asset whose parts are its types. */
#ifndef WISP_ASSETS_PLUGIN_H
#define WISP_ASSETS_PLUGIN_H

#include <wisp/type.h>

typedef struct wisp__class {
    const wisp_type *type;
} wisp__class;
WISP_DECLARE(wisp__class);

#endif
