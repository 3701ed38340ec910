noinst_PROGRAMS += examples/plugin/wisp-shapes
examples_plugin_wisp_shapes_SOURCES = examples/plugin/host.c
examples_plugin_wisp_shapes_LDADD = libwisp.la
# Plugins refer to the host's descriptor of Shape.
examples_plugin_wisp_shapes_LDFLAGS = $(AM_LDFLAGS) -export-dynamic

# -rpath makes libtool build a shared module though it is not installed.
noinst_LTLIBRARIES += examples/plugin/shapes.la
examples_plugin_shapes_la_SOURCES = examples/plugin/shapes.c
examples_plugin_shapes_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -rpath $(pkglibdir)
