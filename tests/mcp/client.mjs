// Usage: node client.mjs NODE_MODULES COMMAND...   Prints what the official TypeScript client is told.
import { createRequire } from "node:module"

const [modules, command, ...args] = process.argv.slice(2)
const require = createRequire(`${modules}/`)
const { Client } = require("@modelcontextprotocol/client")
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio")

const client = new Client({ name: "test", version: "1" })
await client.connect(new StdioClientTransport({ command, args, env: process.env }))
const call = (name, given) => client.callTool({ name, arguments: given })
const told = {
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  saved: await call("save", { body: "Déploie après 部署." }),
  found: await call("search", { query: "部署", limit: 1 }),
  missing: await call("get", { id: "m000000000" }),
}
await client.close()
console.log(JSON.stringify(told))
