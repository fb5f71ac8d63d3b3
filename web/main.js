// Puts the page together. The address's fragment is the id of the open conversation.
import { Chat } from "./chat/chat.js";
import { ChatView } from "./chat/chat_view.js";
import { ClusterView } from "./cluster/cluster_view.js";
import { Monitor } from "./cluster/monitor.js";
import { showServerStatus } from "./cluster/server_status.js";
import { Sidebar } from "./history/sidebar.js";
import { Store } from "./history/store.js";
import { watchStorage } from "./history/transfer.js";
import { ModelPicker } from "./models/model_picker.js";
import { setUpKeyDialog } from "./settings/key_dialog.js";
import { setUpSettings } from "./settings/settings_dialog.js";
import { byId } from "./ui/dom.js";
import { Drawer } from "./ui/drawer.js";
import { drawIcons } from "./ui/icons.js";
import { clearNotice } from "./ui/notices.js";

drawIcons();
setUpSettings();
const sidebar = new Drawer(byId("sidebar", HTMLElement), byId("toggle-sidebar", HTMLElement), "56rem");
new Drawer(byId("cluster", HTMLElement), byId("toggle-cluster", HTMLElement), "76rem");

const monitor = new Monitor();
new ClusterView(monitor);
showServerStatus(monitor);
setUpKeyDialog(() => {
  clearNotice("reply");
  monitor.refresh();
});

const store = new Store();
const chat = new Chat(store);
const { composer } = new ChatView(chat, monitor);
new ModelPicker(chat, monitor);
new Sidebar(store, chat, () => sidebar.giveWay());
watchStorage(store);

const plainAddress = location.pathname + location.search;

chat.addEventListener("change", () => {
  const { id, title, messages } = chat.conversation;
  const fragment = messages.length > 0 ? `#${id}` : "";
  if (location.hash !== fragment) history.replaceState(null, "", plainAddress + fragment);
  document.title = fragment ? `${title} · Bramble` : "Bramble";
});

function openAddress() {
  chat.open(location.hash.slice(1));
  composer.focus();
}

// Unlike hashchange, this comes at once, before a running reply can put its own address back.
addEventListener("popstate", openAddress);
byId("new-chat", HTMLElement).addEventListener("click", () => {
  if (location.hash) history.pushState(null, "", plainAddress);
  sidebar.giveWay();
  openAddress();
});

openAddress();
monitor.refresh();
