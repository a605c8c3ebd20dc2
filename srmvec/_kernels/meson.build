kernels = [
  'build_info',
  'chebyshev',
  'dempster',
  'elastic_net',
  'factored',
  'focal',
  'local_gram',
  'neighbors',
  'pairwise',
  'separation',
  'simplex',
  'softmax',
]

checked = get_option('bounds_checks').to_string('True', 'False')

py.install_sources('__init__.py', subdir: 'srmvec/_kernels')
foreach name : kernels
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: [
      '-Xboundscheck=' + checked,
      '-Xwraparound=False',
      '-Xinitializedcheck=' + checked,
      '-Xcdivision=True',
    ],
    dependencies: openmp,
    limited_api: '3.11',
    subdir: 'srmvec/_kernels',
    install: true,
  )
  py.install_sources(name + '.pyi', subdir: 'srmvec/_kernels')
endforeach
