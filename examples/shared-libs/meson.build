project('stencil', 'c', version: '1.0')

gpu = get_option('gpu')
define = '-DGPU="@0@"'.format(gpu)

# Meson has no HIP language. The shell expands HIPFLAGS when the kernel is compiled.
kernel = custom_target(
  input: 'stencil.cpp',
  output: 'stencil.o',
  command: ['sh', '-c', 'hipcc $HIPFLAGS -fPIC "$@"', 'hipcc', '--offload-arch=' + gpu, '-include', configure_file(
    output: 'gpu.h', configuration: {'GPU': '"' + gpu + '"'}), '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
library = shared_library(
  'stencil', kernel,
  link_language: 'c',
  link_args: ['-lamdhip64', '-lstdc++', '-Wl,--version-script=' + meson.current_source_dir() / 'stencil.map'],
  version: '1.0.0',
  install: true,
)
executable('stencil-info', 'info.c', c_args: define, link_with: library, install: true)

install_headers('stencil.h')
install_man('stencil-info.1')
import('pkgconfig').generate(library)
