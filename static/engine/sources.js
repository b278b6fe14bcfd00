// How Neuroglancer opens an atlas's volumes.

/**
 * Answers requests for `info` files from the page, which saves each layer a round trip.
 * @param {any} viewer
 * @param {Map<string, unknown>} infos by folder address
 */
export function answerInfos(viewer, infos) {
  const store = viewer.dataSourceProvider.sharedKvStoreContext.kvStoreContext;
  const read = store.read.bind(store);
  store.read = async (/** @type {string} */ url, /** @type {unknown} */ options) => {
    const info = infos.get(url.replace(/\/info$/, ""));
    return info ? { response: new Response(JSON.stringify(info)) } : read(url, options);
  };
}

/**
 * Offers a volume's flat chunks beside its deep ones. Each panel then takes the form that covers
 * its plane in the fewest bytes. The deep ones stay first, since projections read only those.
 * @param {any} viewer
 * @param {Map<string, string>} planes the address of the flat form, by that of the deep one
 */
export function offerPlanes(viewer, planes) {
  const providers = viewer.dataSourceProvider.kvStoreBasedDataSources;
  const provider = Object.getPrototypeOf(providers.get("neuroglancer-precomputed"));
  const open = provider.get.bind(provider);
  const paired = new WeakSet();
  provider.get = async (/** @type {{kvStoreUrl: string}} */ options) => {
    const flatUrl = planes.get(options.kvStoreUrl.replace(/\/$/, ""));
    const source = await open(options);
    if (!flatUrl) return source;
    const flat = volumeOf(await open({ ...options, kvStoreUrl: flatUrl }));
    const deep = volumeOf(source);
    if (!paired.has(deep)) {
      const deepSources = deep.getSources.bind(deep);
      deep.getSources = (/** @type {unknown} */ view) => [
        ...deepSources(view),
        ...flat.getSources(view),
      ];
      paired.add(deep);
    }
    return source;
  };
}

/** @param {any} source */
function volumeOf(source) {
  return source.subsources[0].subsource.volume;
}
