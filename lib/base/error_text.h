/* The system's words for an errno value. */
#ifndef WISP_BASE_ERROR_TEXT_H
#define WISP_BASE_ERROR_TEXT_H

/* As strerror, from any thread. The text lasts until that thread's next call. */
const char *wisp__error_text(int error);

#endif
