"""The text at an address."""

from dataclasses import dataclass

from invivo.agents.addresses import agents, reports, skills
from invivo.agents.tree import AgentNode
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Policy
from invivo.core.text import clip, printable
from invivo.targets.common.archive import Archive

SCHEMES = "agent", "ctx", "http", "https", "report", "skill"


@dataclass(frozen=True)
class Reader:
    """Reads addresses for one caller, within its policy and its part of the agent tree."""

    policy: Policy
    archive: Archive
    node: AgentNode
    tools: list[str]

    async def text(self, address: str) -> str:
        scheme, _, rest = address.partition("://")
        match scheme.lower():
            case "agent":
                return agents.text(self.node, rest)
            case "ctx":
                return self._context(rest.strip("/"))
            case "http" | "https":
                from invivo.agents.addresses import web

                return await web.text(address, self.policy.allowed_hosts)
            case "report":
                return reports.text(self.archive, self.policy, rest)
            case "skill":
                return skills.text(rest.strip("/"))
        known = ", ".join(f"{each}://" for each in SCHEMES)
        what = f"there is no scheme {clip(scheme, 40)}://"
        raise InvivoError(Code.UNSUPPORTED, what, f"Use {known} or a path")

    async def texts(self, address: str) -> dict[str, str]:
        """The texts to search. A bare scheme stands for all that it lists."""
        below = {
            "agent://": lambda: agents.addresses(self.node),
            "report://": lambda: reports.addresses(self.archive),
            "skill://": lambda: [f"skill://{each.name}" for each in skills.all_skills()],
        }
        addresses = below[address]() if address in below else [address]
        return {each: await self.text(each) for each in addresses}

    def _context(self, key: str) -> str:
        facts = {
            "session": agents.identity(self.node),
            "model": self.policy.model or "none",
            "cwd": printable(str(self.policy.workspace)),
            "policy": printable(" ".join(self.policy.flags())),
            "tools": ", ".join(self.tools),
        }
        if not key:
            return "\n".join(f"{name}: {value}" for name, value in facts.items())
        if key not in facts:
            what = f"ctx:// has no `{clip(key, 40)}`"
            raise InvivoError(Code.NOT_FOUND, what, f"Use one of {', '.join(facts)}")
        return facts[key]
