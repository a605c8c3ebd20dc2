project(
  'srmvec',
  'c',
  'cython',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
openmp = dependency('openmp', language: 'c', required: false)

install_subdir(
  'srmvec',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_kernels', '__pycache__', 'io/__pycache__', 'plot/__pycache__'],
)
subdir('srmvec/_kernels')
