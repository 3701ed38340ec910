wisp_headers += include/wisp/loader.h include/wisp/path.h include/wisp/request.h \
    include/wisp/soft.h include/wisp/soft_class.h
