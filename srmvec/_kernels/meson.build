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

py.install_sources('__init__.py', subdir: 'srmvec/_kernels')
foreach name : kernels
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: [
      '-Xboundscheck=False',
      '-Xwraparound=False',
      '-Xinitializedcheck=False',
      '-Xcdivision=True',
    ],
    dependencies: openmp,
    subdir: 'srmvec/_kernels',
    install: true,
  )
  py.install_sources(name + '.pyi', subdir: 'srmvec/_kernels')
endforeach
