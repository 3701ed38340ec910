// Usage: node read-snapshot.js FILE. Prints, as JSON, what memlab's parser finds in a snapshot.
const {getFullHeapFromFile} = require('@memlab/heap-analysis');

getFullHeapFromFile(process.argv[2]).then(heap => {
  const found = {};
  heap.nodes.forEach(node => {
    found[node.name] ??= {
      count: 0,
      retained: node.retainedSize,
      dominator: node.dominatorNode?.name,
      referrers: node.referrers.map(edge => String(edge.name_or_index)),
    };
    found[node.name].count++;
  });
  console.log('\n' + JSON.stringify(found));
});
